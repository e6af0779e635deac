#!/bin/bash
#SBATCH --job-name=train
#SBATCH --constraint=p5.48xlarge
#SBATCH --gpus=1
#SBATCH --time=02:00:00

srun python train.py
