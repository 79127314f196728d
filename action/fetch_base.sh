#!/bin/bash
# Gets the commit to compare with, and leaves no token in the checkout.
set -euo pipefail
if [ "$GITHUB_EVENT_NAME" != pull_request ]; then
    echo "::error::inferdiff runs the branch's code, so it is only for \`on: pull_request\`, and not for $GITHUB_EVENT_NAME."
    exit 2
fi

# actions/checkout leaves its token in git's config, or in a file that the config includes.
while read -r key value; do
    case $key in includeif.*) case $value in */git-credentials-*.config) rm -f "$value" ;; *) continue ;; esac ;; esac
    git config --local --unset-all "$key" || true
done < <(git config --local --get-regexp '^(http\..*\.extraheader|includeif\..*)$' || true)

export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraheader"
GIT_CONFIG_VALUE_0="Authorization: Basic $(printf 'x-access-token:%s' "$TOKEN" | base64 | tr -d '\n')"
export GIT_CONFIG_VALUE_0
is_shallow=$(git rev-parse --is-shallow-repository)
head=$(git rev-parse HEAD)
if [ "$head" = "$GITHUB_SHA" ] && [ "$(git cat-file commit HEAD | sed '/^$/q' | grep -c '^parent ')" = 2 ]; then
    # GitHub's trial merge, whose first parent is the base as it is now.
    [ "$is_shallow" = false ] || git fetch --quiet --no-tags --depth=2 origin "$head"
    commit=$(git rev-parse HEAD^1)
else
    [ "$is_shallow" = false ] || git fetch --quiet --no-tags --unshallow origin "$head"
    git cat-file -e "$BASE" 2>/dev/null || git fetch --quiet --no-tags origin "$BASE"
    commit=$(git merge-base "$BASE" HEAD)
fi
if git grep --quiet 'filter=lfs' "$commit" HEAD -- ':(top)*.gitattributes'; then
    git lfs install --local >/dev/null
    git lfs fetch origin "$commit" "$head"
    git lfs checkout
fi

locks=(':(top)*.lock' ':(top)*pylock*.toml' ':(top)*requirements*' ':(top)*environment.y*ml' ':(top)*.python-version')
echo "commit=$commit" >>"$GITHUB_OUTPUT"
echo "packages=$(git ls-files --stage -- "${locks[@]}" | git hash-object --stdin)" >>"$GITHUB_OUTPUT"
