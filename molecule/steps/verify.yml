---
- name: Verify
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Wait for the ConfigMaps of the two syncs and of the VidraResource
      kubernetes.core.k8s_info:
        kind: ConfigMap
        namespace: default
      register: config_maps
      vars:
        synced: "{{ config_maps.resources | selectattr('data.text', 'defined') | map(attribute='metadata.name') }}"
      until: synced | sort == ['from-git', 'from-infrahub', 'greeting']
      retries: 30
      delay: 2

    - name: Check that the scaler has resized its workload
      kubernetes.core.k8s_info:
        api_version: apps/v1
        kind: StatefulSet
        name: queue-worker-default
        namespace: default
      register: workload
      failed_when: workload.resources[0].status.readyReplicas != 3

    - name: Check that the database was created for its owner
      kubernetes.core.k8s_info:
        api_version: db.statebook.dev/v1alpha1
        kind: Database
        name: shop
        namespace: default
      register: database
      failed_when: database.resources[0].status.database != 'shop' or database.resources[0].status.owner != 'shop'
