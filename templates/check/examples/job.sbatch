#!/bin/bash
#SBATCH --job-name=finetune
#SBATCH --gpus=1

source venv/bin/activate
#SBATCH --mem=200G
python finetune.py
