name: inferdiff
description: Checks whether a pull request makes your models slower, bigger, leaky, wrong or broken.
inputs:
  directory:
    description: The folder that has the config.
    default: .
  configfile:
    description: The config, from that folder. By default, config.yaml.
    default: ""
  machine:
    description: In a matrix, a name for this job's machine. The job then leaves the comment to the merge.
    default: ""
  merge:
    description: The names of the machines whose reports to merge, with spaces between them. Nothing is measured.
    default: ""
  token:
    description: Fetches the base and writes the comment. No probe gets it.
    default: ${{ github.token }}
outputs:
  exit-code:
    description: 0 for a pass, 1 for a regression, 2 for an error, and 3 where a check has no answer.
    value: ${{ steps.compare.outputs.code }}
runs:
  using: composite
  steps:
    - name: Fetch the base
      id: base
      if: inputs.merge == ''
      shell: bash
      working-directory: ${{ inputs.directory }}
      env:
        TOKEN: ${{ inputs.token }}
        BASE: ${{ github.event.pull_request.base.sha }}
      run: bash "$GITHUB_ACTION_PATH/action/fetch_base.sh"

    - name: Restore the environments
      id: cache
      if: inputs.merge == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/inferdiff/cache
        key: inferdiff-${{ runner.os }}-${{ runner.arch }}-${{ steps.base.outputs.packages }}
        restore-keys: inferdiff-${{ runner.os }}-${{ runner.arch }}-

    - name: Install inferdiff
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" "$RUNNER_TEMP/inferdiff"

    - name: Download the machines' reports
      if: inputs.merge != ''
      uses: actions/download-artifact@v4
      with:
        pattern: inferdiff-on-*
        path: ${{ runner.temp }}/inferdiff/machines

    - name: Compare the branch with its base, or merge
      id: compare
      shell: bash
      working-directory: ${{ inputs.directory }}
      env:
        MACHINE: ${{ inputs.machine }}
        MERGE: ${{ inputs.merge }}
        BASE: ${{ steps.base.outputs.commit }}
        CONFIGFILE: ${{ inputs.configfile }}
      run: bash "$GITHUB_ACTION_PATH/action/compare.sh" "$RUNNER_TEMP/inferdiff"

    - name: Save the environments
      if: inputs.merge == '' && steps.cache.outputs.cache-hit != 'true' && steps.compare.outputs.code != '2'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/inferdiff/cache
        key: inferdiff-${{ runner.os }}-${{ runner.arch }}-${{ steps.base.outputs.packages }}

    - name: Upload the report
      uses: actions/upload-artifact@v4
      with:
        name: inferdiff-${{ steps.compare.outputs.name }}
        path: ${{ runner.temp }}/inferdiff/report
        overwrite: true

    - name: Write the comment
      if: inputs.machine == ''
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        COMMENT_KEY: ${{ steps.compare.outputs.name }}
      run: |
        cd "$RUNNER_TEMP/inferdiff"
        "venv/$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)/python" -I -m inferdiff.cli.github report/summary.md

    - name: Give the verdict
      shell: bash
      env:
        CODE: ${{ steps.compare.outputs.code }}
      run: exit "$CODE"
