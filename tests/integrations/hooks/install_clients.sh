#!/bin/sh
# Installs the coding agents that test_real_clients.py runs, into a folder that git ignores.
set -eu
cd "$(dirname "$0")/../../.."
npm install --prefix build/agents --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 @github/copilot@1.0.102 \
    opencode-ai@1.19.5
