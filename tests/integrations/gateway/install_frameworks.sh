#!/bin/sh
# Installs what test_frameworks.py runs, into a folder that git ignores. CrewAI pins an older OpenAI SDK than ours.
set -eu
cd "$(dirname "$0")/../../.."
npm install --prefix build/gateway --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error openai@7.83.0
"${PYTHON:-python3}" -m venv build/gateway/venv
build/gateway/venv/bin/python -m pip install --quiet --disable-pip-version-check uv
build/gateway/venv/bin/uv pip install --quiet --python build/gateway/venv/bin/python \
    crewai==1.15.44 google-adk==2.17.1 litellm==1.115.1
