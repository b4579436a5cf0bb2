# The ObjectNav agent of RANa's section 6, for `rana train ppo --recipe`. docs/objects.md has the commands.
sim: habitat
agent:
  task: object
  context: static
  fusion: gumbel
  size: 8
worlds:
  dataset: data/datasets/objectnav/hm3d/v2/train  # Its scenes are under data/scene_datasets.
  robots: [locobot]
  views: 10000
  max_steps: 500
ppo:
  rounds: 97657  # 200M steps. Under torchrun, divide by the number of processes.
