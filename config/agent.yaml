# The recipe that made models/agent. docs/training.md has the commands.
agent:
  binocular: light
  camera_px: 112
  context: linked
  fusion: attention
worlds:
  scenes: [house:1000-1011]
  robots: [paper, turtlebot]
  views: 500
pretraining:
  buildings: 50
  groups: 40
  steps: 1500
imitation:
  rounds: 20
  steps: 2000
  updates: 80
