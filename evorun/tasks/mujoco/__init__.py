"""Gymnasium's MuJoCo tasks."""

_FOR_PICTURES = ("default_camera_config", "width", "height", "camera_id", "camera_name")
COMMON_KEYWORDS = ("xml_file", "frame_skip", *_FOR_PICTURES)
BLOWN_UP = 1e10  # MuJoCo's own bound on a sane position or velocity
