"""Air, actuators, engines and loads, and the equations of motion that join them."""
