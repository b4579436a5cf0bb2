# The benchmark of RANa's trained ObjectNav agent (its section 6, Table 9): Habitat's own ObjectNav task.
task: object
protocol: paper
sim: habitat
robot: locobot
views: 10000
max_steps: 500
success_m: 0.1  # From the nearest view point, as in habitat-lab.
