---
# The scaler stays in its stage unless a later task says otherwise, so a play that is ended early is run again.
- name: Report the stage, and stay in it for now
  ansible.builtin.set_fact:
    statebook_next_state: "{{ statebook.state }}"
    statebook_status: "{{ {'currentState': entered} if reported != statebook.state else {} }}"
  vars:
    reported: "{{ statebook.status.currentState.stage | default('') }}"
    entered:
      stage: "{{ statebook.state }}"
      lastTransitionTime: "{{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
