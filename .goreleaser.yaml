# What `make dist` builds. It gives VERSION, and always runs a snapshot, which
# needs no tag and no remote, and publishes nothing.
version: 2
project_name: exhibit

snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'
release:
  disable: true
changelog:
  disable: true

builds:
  - &command
    id: exhibit
    main: ./cmd/exhibit
    binary: exhibit
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -X exhibit/internal/version.linked={{ .Env.VERSION }}"]
  - &verifier
    <<: *command
    id: verifier
    main: ./cmd/exhibit-verify
    binary: exhibit-verify
  - <<: *verifier
    id: verifier-for-windows
    targets: [windows_amd64]

archives:
  - id: exhibit
    ids: [exhibit, verifier]
    wrap_in_directory: true
    builds_info: &program {owner: root, group: root, mode: 0755}
    files:
      - {src: bin/exhibit-verify.html, strip_parent: true, info: &text {owner: root, group: root, mode: 0644}}
      - {src: deploy/completion/*, dst: completion, info: *text}
      - {src: deploy/alerts.yml, info: *text}
      - {src: docs/*, info: *text}
      - {src: README.md, info: *text}
      - {src: LICENSE, info: *text}
  - id: verifier-for-windows
    ids: [verifier-for-windows]
    name_template: "exhibit-verify_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [zip]
    builds_info: *program
    files:
      - {src: bin/exhibit-verify.html, strip_parent: true}
      - {src: docs/for-recipients.md, strip_parent: true}
      - LICENSE

nfpms:
  - ids: [exhibit, verifier]
    formats: [deb]
    file_name_template: "exhibit_{{ .Version }}_{{ .Arch }}"
    maintainer: The Exhibit maintainers
    description: |-
      Audit log that hands out evidence which a stranger can check
      The server and its client, and the verifier as a command and as a web page.
    license: Apache-2.0
    section: admin
    dependencies: [passwd, init-system-helpers]
    # Only local mode needs Postgres on the same machine.
    recommends: ["postgresql (>= 15)", ca-certificates]
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm
      postremove: deploy/debian/postrm
    contents:
      - {src: deploy/debian/exhibit.env, dst: /etc/exhibit/exhibit.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: deploy/debian/exhibit.service, dst: /usr/lib/systemd/system/exhibit.service, file_info: *text}
      - {src: bin/exhibit-verify.html, dst: /usr/share/exhibit/exhibit-verify.html, file_info: *text}
      - {src: deploy/completion/exhibit.bash, dst: /usr/share/bash-completion/completions/exhibit, file_info: *text}
      - {src: deploy/completion/exhibit.bash, dst: /usr/share/bash-completion/completions/exhibit-verify, file_info: *text}
      - {src: deploy/completion/exhibit.fish, dst: /usr/share/fish/vendor_completions.d/exhibit.fish, file_info: *text}
      - {src: deploy/completion/exhibit.fish, dst: /usr/share/fish/vendor_completions.d/exhibit-verify.fish, file_info: *text}
      - {src: deploy/completion/_exhibit, dst: /usr/share/zsh/vendor-completions/_exhibit, file_info: *text}
      - {src: deploy/alerts.yml, dst: /usr/share/doc/exhibit/deploy/alerts.yml, file_info: *text}
      - {src: docs/*, dst: /usr/share/doc/exhibit/docs, file_info: *text}
      - {src: README.md, dst: /usr/share/doc/exhibit/README.md, file_info: *text}
      - {src: LICENSE, dst: /usr/share/doc/exhibit/copyright, file_info: *text}

checksum:
  name_template: SHA256SUMS
  extra_files:
    - glob: bin/exhibit-verify.html
