---
- name: Require a host name
  fail:
    msg: "hostname is required"
  when: hostname | length == 0

- name: Require a valid host name
  fail:
    msg: "{{ hostname }} is not a DNS name"
  when: hostname is not match('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')

- name: Require a short name
  fail:
    msg: "The name must have at most 40 characters"
  when: forum_name | length > 40

- name: Require a supported version
  fail:
    msg: "{{ version }} is older than {{ forum_oldest_version }}"
  when: version is version(forum_oldest_version, '<')

- name: Require known plugins
  fail:
    msg: "Unknown plugin {{ item.name }}"
  loop: "{{ plugins }}"
  when: item.name not in forum_known_plugins

- name: Require a known login method
  fail:
    msg: "Unknown login method {{ forum.login.method }}"
  when: forum.login.method not in ['local', 'oidc', 'ldap']

- name: Require an issuer for OIDC
  fail:
    msg: "login.oidc.issuer is required"
  when:
    - forum.login.method == 'oidc'
    - forum.login.oidc.issuer is not defined

- name: Require a server for LDAP
  fail:
    msg: "login.ldap.url is required"
  when:
    - forum.login.method == 'ldap'
    - forum.login.ldap.url is not defined

- name: Require shared uploads for several replicas
  fail:
    msg: "Several replicas need a bucket or a ReadWriteMany volume"
  when:
    - forum.web.replicas > 1
    - forum.uploads.bucket is not defined
    - forum.uploads.access_mode != 'ReadWriteMany'

- name: Require credentials for a bucket
  fail:
    msg: "uploads.bucketSecret is required"
  when:
    - forum.uploads.bucket is defined
    - forum.uploads.bucket_secret is not defined

- name: Require one source of certificates
  fail:
    msg: "Set ingress.tlsSecret or ingress.issuer, not both"
  when:
    - forum.ingress.tls_secret is defined
    - forum.ingress.issuer is defined

- name: Require a sane autoscaling range
  fail:
    msg: "autoscaling.min exceeds autoscaling.max"
  when:
    - forum.web.autoscaling.enabled
    - forum.web.autoscaling.min > forum.web.autoscaling.max

- name: Check that requests are within limits
  assert:
    that: forum[item].resources.requests.memory | mebibytes <= forum[item].resources.limits.memory | mebibytes
    fail_msg: "{{ item }} requests more memory than its limit"
    quiet: true
  loop: [web, worker, database, cache]

- name: Check the administrator's address and the schedule
  assert:
    that:
      - admin_email is search('@')
      - forum.backup.schedule.split() | length == 5
    quiet: true

- name: Note that no mail can be sent
  set_fact:
    notices: "{{ notices + ['mail.host is unset, so no mail is sent'] }}"
  when: forum.mail.host is not defined

- name: Read what each release needs
  include_vars:
    file: releases.yml
    name: releases

- name: Pick this release's needs
  set_fact:
    needs: "{{ releases['v' ~ version.split('.') | first] }}"

- name: Check the database's version
  assert:
    that: forum.database.version in needs.databases
    fail_msg: "Version {{ version }} needs PostgreSQL {{ needs.databases | join(' or ') }}"
    quiet: true
