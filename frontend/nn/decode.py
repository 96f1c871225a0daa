"""`paddle.nn.decode`."""

from oarlock._layers.decoding import BeamSearchDecoder, Decoder, dynamic_decode

__all__ = ["BeamSearchDecoder", "Decoder", "dynamic_decode"]
