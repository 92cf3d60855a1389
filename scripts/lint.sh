#!/bin/sh
# lint.sh lint|format PYTHON_TOOLS VERDICTS: check all code, or format it in place.
set -eu
tools=$2

files() {
    git ls-files -z --cached --others --exclude-standard "$@"
}

if [ "$1" = format ]; then
    files '*.c' '*.h' | xargs -0 clang-format -i
    exec "$tools/ruff" format
fi
files '*.c' '*.h' '*.def' ':!tests' | xargs -0 "$tools/python" scripts/check_layout.py
files '*.c' '*.h' | xargs -0 clang-format --dry-run -Werror
"$tools/ruff" format --check
"$tools/ruff" check
files '*.py' ':!tests' | xargs -0 "$tools/mypy"
files '*.c' | xargs -0 "$tools/python" scripts/tidy.py build "$3"
