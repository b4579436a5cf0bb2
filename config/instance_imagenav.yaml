# RANa's zero-shot Instance-ImageNav (its section 5.2, Table 8), with the ImageNav body and camera.
task: instance
protocol: paper
sim: habitat
robot: paper
views: 50000
max_steps: 1000
success_m: 0.1  # From the nearest view point, as in habitat-lab.
