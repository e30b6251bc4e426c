---
- name: Use an external cache
  set_fact:
    cache_url: "{{ forum.cache.external_url }}"
  when: forum.cache.external_url is defined

- name: Run a cache of our own
  when: forum.cache.external_url is not defined
  block:
    - name: Leave the cache a fifth of its memory for itself
      set_fact:
        cache_megabytes: "{{ (forum.cache.resources.limits.memory | mebibytes * 0.8) | int }}"

    - name: Apply the cache
      include_tasks: apply.yml
      vars:
        component: cache
        port: "{{ forum.cache.port }}"
        manifests: [service, cache]

    - name: Note the cache's address
      set_fact:
        cache_url: "redis://{{ forum_name }}-cache.{{ forum_namespace }}.svc:{{ forum.cache.port }}/0"
