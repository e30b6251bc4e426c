- name: Configure the web servers
  hosts: web
  serial: 1
  become: true
  become_method: "{{ statebook.spec.method }}"
  roles: [motd]
