version: 2
project_name: donewhen
dist: target/stage/archive

# The archive holds the same build as the wheel and the npm package.
builds:
  - { builder: rust, skip: true }

archives:
  - meta: true
    name_template: donewhen-{{ .Env.VERSION }}-{{ .Env.TARGET }}
    wrap_in_directory: true
    files:
      - LICENSE-*
      - README.md
      - { src: target/stage/programs/bin, dst: bin }
      - { src: target/stage/programs/share, dst: share }
