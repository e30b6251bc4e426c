# ssh's KnownHostsCommand for `hostKeys: firstUse`: it prints a host's key if that is to be trusted.
# Only a fingerprint is pinned, because a thousand RSA keys would not fit into an object's status.
files=$1 endpoint=$2 reason=$3 name=$4 type=$5 key=$6 fingerprint=$7

[ "$reason" = HOSTNAME ] || exit 0

# The Secret's known_hosts has the last word on the hosts that it lists.
if ssh-keygen -F "$endpoint" -f "$files/known_hosts" >/dev/null; then
    exit 0
fi

pinned() {
    grep -F -e "$endpoint " "$files/pins" | while read -r where pin; do
        if [ "$where" = "$endpoint" ]; then
            echo "$pin"
            break
        fi
    done
}

# The operator stores a new key on the object, and only then adds it to `pins`. So no login can
# come before its pin, whenever the operator is killed.
[ -n "$(pinned)" ] || echo "$endpoint $fingerprint" >>"$files/offered"
tries=0
until [ -n "$(pinned)" ]; do
    if [ $((tries += 1)) -gt 600 ] || [ ! -e "$files/pins" ]; then
        echo "The host key of $endpoint could not be stored on the object" >&2
        exit 1
    fi
    sleep 0.1
done
if [ "$(pinned)" != "$fingerprint" ]; then
    echo "Host key for $endpoint has changed" >&2
    exit 1
fi
echo "$name $type $key"
