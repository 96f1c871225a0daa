"""`paddle.vision.ops`: the operators of detectors."""

from oarlock._layers.blocks import ConvNormActivation as ConvNormActivation
from oarlock._layers.detection import DeformConv2D, PSRoIPool, RoIAlign, RoIPool
from oarlock._ops.boxes import box_coder, prior_box, yolo_box
from oarlock._ops.class_suppression import matrix_nms
from oarlock._ops.proposals import distribute_fpn_proposals, generate_proposals
from oarlock._ops.region_pooling import psroi_pool, roi_align, roi_pool
from oarlock._ops.suppression import nms
from oarlock._ops.warping import deform_conv2d
from oarlock._ops.yolo import yolo_loss
from oarlock.vision._files import decode_jpeg, read_file

__all__ = [
    "yolo_box", "prior_box", "box_coder", "deform_conv2d", "DeformConv2D",
    "distribute_fpn_proposals", "generate_proposals", "roi_pool", "RoIPool", "psroi_pool",
    "PSRoIPool", "roi_align", "RoIAlign", "nms", "matrix_nms", "yolo_loss", "read_file",
    "decode_jpeg",
]  # fmt: skip
