#!/bin/sh
# make_venv.sh FOLDER REQUIREMENTS: make a Python environment, unless it is there and up to date.
set -eu
folder=$1 requirements=$2

mkdir -p "$folder"
exec 9>"$folder.lock"
flock 9
cmp -s "$requirements" "$folder/requirements.txt" && [ -x "$folder/bin/python" ] && exit 0
echo "Installing Python tools in $folder"
[ -x "$folder/bin/python" ] && [ -x "$folder/bin/pip" ] || python3 -m venv "$folder"
# uv fetches and unpacks in parallel, which saves minutes on the engines. By default it would distrust a proxy.
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check uv
"$folder/bin/uv" pip install --quiet --system-certs --python "$folder/bin/python" -r "$requirements"
cp "$requirements" "$folder/requirements.txt"
