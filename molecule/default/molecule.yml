---
# The operator as a process, on a local control plane. It needs no Docker.
prerun: false
ansible:
  env:
    # A file of the scenario's own, so that no task can reach another cluster.
    KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/kubeconfig
    K8S_AUTH_KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/kubeconfig
  playbooks:
    converge: ../steps/converge.yml
    verify: ../steps/verify.yml
scenario:
  create_sequence: [create, prepare]
  converge_sequence: [create, prepare, converge]
  destroy_sequence: [destroy]
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
