description: The left wing tip and half of the mid section are torn off
aircraft: f16
start: {airspeed: 135, altitude: 3000}
duration: 20
events:
  - {time: 10, type: section_loss, section: left_tip, loss_fraction: 1.0}
  - {time: 10, type: section_loss, section: left_mid, loss_fraction: 0.5}
