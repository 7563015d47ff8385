// ResNet-18, channels last, from weights that are named as torchvision and timm name them.
#pragma once

#include <weft/weft.hpp>

#include <string>
#include <vector>

namespace resnet18 {

using images = weft::tensor_view<float, 4>;

class classifier {
  weft::tensor_view<const float, 1> vector(const std::string& name) const {
    return weights_.get_converted<float, 1>(name);
  }

  /// Plans to compute `y`, and gives the tensor that will hold it.
  images step(const weft::expression auto& y) {
    weft::tensor<float, 4> result(y.shape());
    plans_.push_back(weft::prepare(options_, weft::into(result, y)));
    return result.share();
  }

  auto conv_norm(const weft::expression auto& x, const std::string& conv, const std::string& norm,
                 int stride) const {
    const auto w = weights_.get_converted<float, 4>(conv + ".weight");
    return weft::conv(x, weft::constant(w),
                      {.stride = stride, .padding = w.shape()[2] / 2, .axis = -1}) |
           weft::batch_norm(vector(norm + ".weight"), vector(norm + ".bias"),
                            vector(norm + ".running_mean"), vector(norm + ".running_var"),
                            {.axis = -1});
  }

  images block(const images& x, const std::string& name, int stride) {
    const images hidden = step(conv_norm(x, name + "conv1", name + "bn1", stride) | weft::relu());
    const images shortcut =
        stride == 1 ? x : step(conv_norm(x, name + "downsample.0", name + "downsample.1", stride));
    return step(conv_norm(hidden, name + "conv2", name + "bn2", 1) | weft::add(shortcut) |
                weft::relu());
  }

 public:
  /// For a batch of this shape: [batch, height, width, 3].
  classifier(weft::registers weights, const weft::shape_t<4>& shape, weft::options options = {})
      : pixels(shape), weights_(std::move(weights)), options_(std::move(options)) {
    images x = step(conv_norm(weft::view(pixels), "conv1", "bn1", 2) | weft::relu() |
                    weft::max_pool({.kernel = 3, .stride = 2, .padding = 1, .axis = -1}));
    for (int layer = 1; layer <= 4; ++layer) {
      const std::string name = "layer" + std::to_string(layer);
      x = block(x, name + ".0.", layer == 1 ? 1 : 2);
      x = block(x, name + ".1.", 1);
    }
    const auto scores = weft::gemm2(weft::mean(x, weft::axes(1, 2)),
                                    weft::constant(weights_.get_converted<float, 2>("fc.weight")),
                                    {.transpose_b = true}) +
                        vector("fc.bias");
    logits = weft::tensor<float, 2>(scores.shape());
    plans_.push_back(weft::prepare(options_, weft::into(logits, scores)));
  }

  void run() const {
    for (const weft::plan& each : plans_) each.run();
  }

  const std::vector<weft::plan>& plans() const { return plans_; }

  weft::tensor<float, 4> pixels;
  weft::tensor<float, 2> logits;

 private:
  weft::registers weights_;
  weft::options options_;
  std::vector<weft::plan> plans_;
};

}  // namespace resnet18
