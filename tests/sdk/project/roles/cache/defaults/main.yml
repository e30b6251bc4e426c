---
state: present
