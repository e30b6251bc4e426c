- name: Announce
  ansible.builtin.shell: id -un > /etc/statebook-announced
