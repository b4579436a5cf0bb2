# The recipe that made models/agent. docs/training.md has the commands.
# The binocular encoder is the light one and the frames are 112 px, unless --from gives an agent with others.
agent:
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
  rounds: 30
  steps: 2000
  mission_rounds: 8
  mission_steps: 1000
  updates: 80
