from functools import partial

import toy

from inferdiff.worker.adapter import Adapter


class Framework(Adapter):
    version = toy.__version__

    def load(self, inputs, profile=False):
        self.model = toy.load(self.path)

    def bind(self, inputs):
        return partial(self.model, *inputs.values())

    def name_outputs(self, result):
        return {self.output_names[0]: result}

    def device(self):
        return {"device": "CPU", "precision": "f32"}

    def profile(self, inputs, more):
        return []

    def release(self):
        self.model = None
