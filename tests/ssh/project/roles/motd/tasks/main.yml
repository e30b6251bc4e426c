- name: Write the message of the day
  ansible.builtin.template:
    src: motd.j2
    dest: /etc/statebook-motd
    mode: "0644"
  notify: Announce
