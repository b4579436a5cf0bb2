# Copy this, measure your robot, and give it to robot.launch.py as params:=FILE or to `rana` as --config FILE.
# docs/settings.md lists every setting.
/**:
  ros__parameters:
    camera:
      height_m: 0.3
      pitch_deg: 0.0
      forward_m: 0.0
    robot:
      radius_m: 0.18
      speed_mps: 0.2
