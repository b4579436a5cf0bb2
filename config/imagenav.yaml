# RANa's ImageNav benchmark (its section 5, Table 2), for `rana eval --preset imagenav`. See docs/habitat.md.
task: image
protocol: paper
sim: habitat
robot: paper
views: 1000
max_steps: 1000
success_m: 1.0
