#!/usr/bin/env bash
# The grid on generated scenes, and its table. Arguments go to zvos train: experiment=matnet_quick data.root=DAVIS
set -e
cd "$(dirname "$0")"
zvos train -m --config-dir conf ablation=idea name=idea "$@"
zvos report runs/idea
