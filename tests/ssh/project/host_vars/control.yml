ansible_connection: local
ansible_host: 127.0.0.1
ansible_ssh_port: 1
