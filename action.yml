name: isacov
description: Run the tests at each ISA level, and tell which SIMD kernels never ran

inputs:
  command:
    description: The test command. Quotes group words, and no shell reads it. Without it, isacov is only installed.
  mode:
    description: sweep, or trace
    default: sweep
  flags:
    description: More flags of that command
  results:
    description: The result files that the tests write, a glob on each line
  labels:
    description: What tells this job from the others, a KEY=VALUE on each line
  working-directory:
    description: Where the tests run
    default: .
  base:
    description: A folder of reports to compare with, for a gate without a server
  server:
    description: The isacov server to upload to
  project:
    description: The project on that server
  token:
    description: A token of that server, with the role upload
  check:
    description: With a server, whether to check a pull request and comment on it
    default: "true"
  github-token:
    description: The token that comments
    default: ${{ github.token }}
  artifact:
    description: The name of the artifact that keeps the report
    default: isacov-${{ github.job }}-${{ strategy.job-index }}
  wheel:
    description: The path or URL of isacov's wheel. Without it, an isacov on the PATH is used, or else one is built and cached.

# Inputs reach the scripts only as variables.
runs:
  using: composite
  steps:
    - id: build
      shell: bash
      env:
        ISACOV_WHEEL: ${{ inputs.wheel }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" --key >> "$GITHUB_OUTPUT"
    - id: cache
      if: steps.build.outputs.key
      uses: actions/cache/restore@v5
      with:
        key: ${{ steps.build.outputs.key }}
        path: ${{ runner.temp }}/isacov-client
    - id: install
      shell: bash
      env:
        ISACOV_WHEEL: ${{ inputs.wheel }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" "$RUNNER_TEMP/isacov-client" >> "$GITHUB_PATH"
    - if: steps.build.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        key: ${{ steps.build.outputs.key }}
        path: ${{ runner.temp }}/isacov-client

    - if: inputs.command
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ISACOV_COMMAND: ${{ inputs.command }}
        ISACOV_MODE: ${{ inputs.mode }}
        ISACOV_FLAGS: ${{ inputs.flags }}
        ISACOV_RESULTS: ${{ inputs.results }}
        ISACOV_LABELS: ${{ inputs.labels }}
      run: bash "$GITHUB_ACTION_PATH/action/test.sh" "$RUNNER_TEMP/isacov-report"
    - if: ${{ !cancelled() && inputs.command && steps.install.outcome == 'success' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ISACOV_BASE: ${{ inputs.base }}
        ISACOV_SERVER: ${{ inputs.server }}
        ISACOV_PROJECT: ${{ inputs.project }}
        ISACOV_TOKEN: ${{ inputs.token }}
        ISACOV_CHECK: ${{ inputs.check }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/action/publish.sh" "$RUNNER_TEMP/isacov-report"
    - if: ${{ !cancelled() && inputs.command && steps.install.outcome == 'success' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/isacov-report
