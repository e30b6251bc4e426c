[% set create = "create, prepare" if prepares | default(false) else "create" %]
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
  create_sequence: [[ "[" ~ create ~ "]" ]]
  converge_sequence: [[ "[" ~ create ]], converge]
  destroy_sequence: [destroy]
  test_sequence: [destroy, [[ create ]], converge, idempotence, verify, destroy]
