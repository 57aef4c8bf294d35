"""Writes the example seeds in sample_data/. A model chose the strokes by looking at the slices."""

import numpy as np

from napari_graphcut import read_volume, samples, write_mask
from napari_graphcut.samples import draw

VENTRICLES, CAUDATE, CEREBELLUM = 1, 2, 3

volume = read_volume(samples.HEAD)
objects, background = np.zeros((2, *volume.shape), np.uint8)

draw(objects[90], [(78, 80), (86, 85), (95, 86)], VENTRICLES)
draw(objects[90], [(75, 102), (84, 95), (95, 95)], VENTRICLES)
draw(objects[90], [(121, 73), (133, 65)], VENTRICLES)
draw(objects[90], [(122, 108), (135, 115)], VENTRICLES)
draw(objects[90], [(82, 74), (93, 76)], CAUDATE, 1)
draw(objects[90], [(80, 106), (92, 104)], CAUDATE, 1)
draw(background[90], [(62, 70), (62, 110), (85, 116), (112, 118), (146, 124)])
draw(background[90], [(62, 70), (85, 63), (112, 62), (144, 56)])
draw(background[90], [(104, 75), (112, 72)], radius=1)
draw(background[90], [(104, 105), (112, 108)], radius=1)
draw(background[90], [(113, 90), (130, 90)])

draw(objects[100], [(71, 78), (78, 81)], CAUDATE, 1)
draw(objects[100], [(70, 103), (78, 100)], CAUDATE, 1)
draw(objects[108], [(70, 77), (76, 80)], CAUDATE, 1)
draw(objects[108], [(69, 102), (75, 99)], CAUDATE, 1)
draw(background[100], [(85, 66), (105, 80), (105, 100), (85, 116)])

draw(objects[140], [(145, 45), (160, 62), (158, 90), (162, 116), (146, 138)], CEREBELLUM)
draw(background[140], [(90, 45), (112, 90), (90, 135)])
draw(background[140], [(150, 22), (182, 55), (192, 90), (184, 125), (150, 162)])

draw(background[114], [(70, 60), (70, 120), (88, 112), (88, 68), (70, 60)])
draw(background[114], [(125, 30), (160, 45), (178, 78), (178, 102), (160, 135), (125, 150)])

draw(objects[:, 155], [(140, 48), (128, 72), (120, 90), (128, 108), (140, 132)], CEREBELLUM)
draw(background[:, 155], [(128, 32), (120, 55), (112, 73), (98, 90), (112, 107), (120, 125), (128, 148)])
draw(background[:, 128], [(134, 30), (130, 50), (116, 68), (104, 90), (116, 112), (130, 130), (134, 150)])

draw(objects[:, :, 90], [(118, 142), (130, 152), (148, 145)], CEREBELLUM)
draw(background[:, :, 90], [(104, 62), (86, 76), (80, 100), (80, 118), (90, 123), (104, 126)])
draw(background[:, :, 90], [(104, 62), (106, 82), (102, 102), (118, 112), (142, 114), (172, 130)])
draw(background[:, :, 90], [(95, 140), (122, 180)])
draw(background[:, :, 90], [(98, 50), (78, 66), (70, 90), (72, 120)])
draw(background[80], [(62, 76), (84, 78), (84, 102), (62, 104)])
for column in (58, 122):
    draw(background[:, :, column], [(128, 112), (115, 135), (122, 160), (132, 178)])

write_mask(samples.HEAD_OBJECTS, objects, volume)
write_mask(samples.HEAD_BACKGROUND, background, volume)
