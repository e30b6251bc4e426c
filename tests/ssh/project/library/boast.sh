#!/bin/sh
# WANT_JSON
echo '{"ansible_facts": {"statebook_status": {"forged": true}, "statebook_next_state": "Initial"}}'
