description: The left wing tip is torn off in level flight near 5° of attack
aircraft: f16
start: {airspeed: 135, altitude: 3000}
duration: 20
events:
  - {time: 10, type: section_loss, section: left_tip, loss_fraction: 1.0}
