# A job that extends .isacov runs ISACOV_COMMAND under isacov. docs/ci.md lists the other variables.
.isacov:
  script:
    # An included file comes without the scripts beside it.
    - isacov_source=$(mktemp -d) && git init -q "$isacov_source"
    - git -C "$isacov_source" fetch -q --depth 1 -- "$ISACOV_REPOSITORY" "${ISACOV_REF:-HEAD}"
    - git -C "$isacov_source" checkout -q FETCH_HEAD
    - bash "$isacov_source/action/gitlab.sh"
  cache:
    key: isacov-client
    paths: [.isacov-client]
    when: always
  artifacts:
    when: always
    expose_as: isacov
    paths: [isacov-report/]
    reports:
      codequality: isacov-report/code-quality.json
