# sh sshd_overlay.sh FOLDER COMMAND...
# In new namespaces, runs a command whose writes to the system's folders land in FOLDER/root.
set -eu
[ $$ = 1 ] # outside namespaces of its own, this would remount the machine's file systems
folder=$1
shift
mounts=$(findmnt --raw --noheadings --output TARGET)

# Bound onto itself, the folder stays writable when the mount that holds it does not.
mount --bind "$folder" "$folder"
for name in etc home opt root srv usr var; do
    [ -d "/$name" ] && [ ! -L "/$name" ] || continue
    upper=$folder/root/$name work=$folder/work/$name
    mkdir -p "$upper" "$work"
    chmod --reference "/$name" "$upper"
    mount -t overlay overlay -o "lowerdir=/$name,upperdir=$upper,workdir=$work" "/$name"
    mounts=$(echo "$mounts" | grep -Ev "^/$name(/|$)")
done
mkdir -p -m 755 /var/empty

# An empty /run hides the sockets of the machine's systemd, D-Bus and Docker.
mount -t tmpfs -o mode=755 tmpfs /run
mount --bind /proc/sys /proc/sys
for target in $(echo "$mounts" | grep -Ev '^/(dev|proc|run)(/|$)') /proc/sys; do
    mount -o remount,bind,ro "$(printf %b "$target")"
done

# A private /tmp, in which the server's folder keeps its path.
cd "$folder"
mount -t tmpfs tmpfs /tmp
mkdir -p "$folder"
mount --no-canonicalize --bind . "$folder"
cd /

# Root keeps its powers over files, accounts and its own processes, but none over the kernel.
kept=+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+sys_chroot,+audit_write
exec setpriv --bounding-set "-all,$kept" "$@"
