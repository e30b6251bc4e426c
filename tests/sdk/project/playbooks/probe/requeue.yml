---
- name: Look again later
  requeue_after: {time: 1s}
  when: gate is not file
