---
# The upstreams listen on loopback, so they join the operator's pod.
- name: Start the upstreams beside the operator
  hosts: localhost
  gather_facts: false
  vars:
    cluster: molecule-{{ (molecule_ephemeral_directory | hash('sha256'))[:8] }}
    image: localhost/molecule-upstreams:test
    worker_image: example.com/queue-worker:1
    postgres: {host: 127.0.0.1, port: "5432", username: postgres, password: molecule-only}
    # The operator's namespace enforces the Pod Security level `restricted`.
    restricted: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    containers:
      - name: upstreams
        image: "{{ image }}"
        command: [python, -c, "{{ lookup('file', '../steps/upstreams.py') }}"]
        securityContext: "{{ restricted }}"
      - name: postgres
        image: postgres:18
        args: [-h, 127.0.0.1]
        env: [{name: POSTGRES_PASSWORD, value: "{{ postgres.password }}"}]
        securityContext: "{{ restricted | combine({'runAsUser': 999}) }}"
        readinessProbe: {exec: {command: [pg_isready, --host, 127.0.0.1]}}
    patch:
      spec:
        template:
          metadata: {annotations: {kubectl.kubernetes.io/default-container: operator}}
          spec: {containers: "{{ containers }}"}
  tasks:
    - name: Build an image with the stand-ins
      ansible.builtin.command:
        cmd: docker build --tag {{ image }} --file - .
        chdir: "{{ playbook_dir }}/../../tests/sync"
        stdin: |
          FROM localhost/molecule-operator:test
          USER 0
          RUN pip install --no-cache-dir graphql-core
          WORKDIR /opt/upstreams
          COPY . tests/sync
          USER 65532
      changed_when: true

    - name: Build the image that the scaler's sample names, since pods really start here
      ansible.builtin.command:
        cmd: docker build --tag {{ worker_image }} -
        stdin: |
          FROM localhost/molecule-operator:test
          ENTRYPOINT ["sleep", "infinity"]
      changed_when: true

    - name: Add the containers, and wait until only the new pod is left
      ansible.builtin.shell: |
        set -eu
        kind load docker-image {{ image }} {{ worker_image }} --name {{ cluster }}
        old=$(kubectl --namespace operator get pods --output name)
        kubectl --namespace operator patch deployment/operator --patch {{ patch | to_json | quote }}
        kubectl --namespace operator rollout status deployment/operator --timeout 5m
        kubectl --namespace operator wait --for delete --timeout 2m $old
      changed_when: true

    - name: Read their addresses
      ansible.builtin.command: kubectl --namespace operator logs deployment/operator --container upstreams
      register: log
      until: "'Serving' in log.stdout"
      retries: 30
      delay: 2
      changed_when: false

    - name: Note them
      ansible.builtin.copy:
        dest: "{{ molecule_ephemeral_directory }}/upstreams.json"
        content: "{{ log.stdout.split('Serving ')[1].splitlines()[0] | from_json | combine({'postgres': postgres}) | to_json }}"
        mode: "0600"
