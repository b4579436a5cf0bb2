# RANa's own recipe, for Gibson and GPUs: 200M steps of PPO from a DEBiT checkpoint, which gives the encoders.
# docs/training.md has the command.
sim: habitat
agent:
  context: dynamic
  fusion: attention
  size: 8
worlds:
  scenes: [gibson/train]  # A folder of the 72 training scenes.
  robots: [paper]
  views: 10000
  max_steps: 1000
  random_context: 0.0
  wrong_context: 0.0
ppo:
  # 97,657 rounds of 2,048 steps. Under torchrun, divide the rounds by the number of processes.
  rounds: 97657
  steps: 2048
  sequence: 128
  epochs: 4
  minibatches: 1
  rate: 9.0e-5
  clip: 0.2
  discount: 0.99
  gae: 0.95
  value_weight: 0.5
  entropy_weight: 0.01
  most_norm: 0.5
