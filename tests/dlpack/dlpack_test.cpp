#include "tvjit/dlpack.h"

#include "runtime/io/dlpack/abi.h"
#include "tests/runtime/cuda_fixture.h"
#include "tests/tensor/device_fixture.h"

namespace tvjit {
namespace {

/// An export in the hands of a consumer that, like PyTorch, writes whatever the flags say.
template <class Managed>
struct Consumer {
  using Abi = std::conditional_t<std::is_same_v<Managed, DLManagedTensor>, dl::Legacy, dl::Versioned>;

  explicit Consumer(Managed* managed) : abi(reinterpret_cast<Abi*>(managed)), array(abi->array) {}
  Consumer(const Consumer&) = delete;
  ~Consumer() { abi->deleter(abi); }

  [[nodiscard]] Tensor tensor() const { return from_dlpack(array); }
  [[nodiscard]] Dims strides() const { return std::span<const int64_t>(array.strides, array.rank); }

  Abi* abi;
  dl::Array& array;
};

/// Offers the memory of a tensor in both forms, and counts the calls of their deleters.
struct Producer {
  explicit Producer(const Tensor& source) : consumer(to_dlpack(source)) {
    const auto count = [](auto* self) { ++*static_cast<int*>(self->context); };
    versioned = {1, 9, &deletions, count, 0, consumer.array};
    legacy = {consumer.array, &deletions, count};
  }

  Tensor offer() { return from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(&versioned)); }
  Tensor offer_legacy() { return from_dlpack(reinterpret_cast<DLManagedTensor*>(&legacy)); }

  Consumer<DLManagedTensorVersioned> consumer;
  int deletions = 0;
  dl::Versioned versioned{};
  dl::Legacy legacy{};
};

class DLPack : public OnEveryDevice {
 protected:
  [[nodiscard]] Tensor read_only(const Tensor& tensor) const {
    Memory memory = tensor.memory();
    memory.read_only = true;
    return Tensor::borrow(memory);
  }
};

TEST_P(DLPack, ImportHoldsItsProducerUntilNothingReadsIt) {
  Producer producer(counting({3}));
  Tensor sum = producer.offer() + producer.offer_legacy();
  synchronize(device);
  EXPECT_EQ(producer.deletions, 0);
  EXPECT_EQ(ints(sum), Ints({0, 2, 4}));
  synchronize(device);
  EXPECT_EQ(producer.deletions, 2);
}

TEST_P(DLPack, ImportTakesOffsetsNullStridesAndNullDeleters) {
  const Tensor x = counting({6});
  Producer producer(x);
  Dims extents{2, 2}, strides{-1, 2};
  dl::Array& array = producer.versioned.array;
  array.rank = 2;
  array.extents = extents.data();
  array.strides = nullptr;
  array.byte_offset = 8;
  producer.versioned.deleter = nullptr;
  EXPECT_EQ(ints(producer.offer()), Ints({2, 3, 4, 5}));
  array.strides = strides.data();
  EXPECT_EQ(ints(producer.offer()), Ints({2, 4, 1, 3}));
  array = {array.data, array.place, 0, 0, array.element, nullptr, nullptr, 8};
  producer.offer().assign(9);
  EXPECT_EQ(ints(x), Ints({0, 1, 9, 3, 4, 5}));
  synchronize(device);
}

TEST_P(DLPack, ImportKeepsReadOnlyAndMapsPinnedAndManagedMemory) {
  Producer producer(counting({3}));
  producer.versioned.flags = dl::kReadOnly;
  EXPECT_THAT([&] { producer.offer().assign(0); }, throws<ValueError>("read-only"));
  producer.versioned.flags = dl::kCopied;
  producer.versioned.array.place = device.is_cuda() ? dl::Place::CudaManaged : dl::Place::CudaPinned;
  EXPECT_EQ(producer.offer().device(), device);
  EXPECT_NO_THROW(producer.offer().assign(0));
  synchronize(device);
}

TEST(ManagedMemory, BelongsToTheGpuThatTheDriverNames) {
  expect_with_new_simulator([](gpu_sim::Control& sim) {
    sim.configure({.devices = 2});
    DRIVER(cuInit, 0);
    CUdeviceptr data = 0;
    {
      const PrimaryContext second(1);
      DRIVER(cuMemAllocManaged, &data, 8, CU_MEM_ATTACH_GLOBAL);
    }
    int64_t extent = 2;
    const Tensor x = from_dlpack(dl::Array{reinterpret_cast<void*>(data), dl::Place::CudaManaged, 0, 1,
                                           dl::element_of(DType::I32), &extent, nullptr, 0});
    EXPECT_EQ(x.device(), Device::cuda(1));
    x.assign(4);
    EXPECT_THAT((x + 1).to_vector<int>(), testing::ElementsAre(5, 5));
  });
}

TEST_P(DLPack, RefusedImportCallsTheDeleterOnce) {
  const auto expect_refused = [&](const auto& matcher, void (*spoil)(dl::Versioned&)) {
    Producer producer(counting({3}));
    spoil(producer.versioned);
    EXPECT_THAT(std::function([&] { producer.offer(); }), matcher);
    EXPECT_EQ(producer.deletions, 1);
  };
  expect_refused(throws<ValueError>("version 2.9"), [](auto& v) { v.major = 2, v.array = {}; });
  expect_refused(throws<TypeError>("4 lanes"), [](auto& v) { v.array.element.lanes = 4; });
  expect_refused(throws<TypeError>("code 8"), [](auto& v) { v.array.element = {dl::Code{8}, 8, 1}; });
  expect_refused(throws<DeviceError>("type 10"), [](auto& v) { v.array.place = dl::Place{10}; });
  expect_refused(throws<ValueError>("it is -1"), [](auto& v) { v.array.rank = -1; });
  expect_refused(throws<ValueError>("shape is null"), [](auto& v) { v.array.extents = nullptr; });
  expect_refused(throws<ValueError>("pointer is null"), [](auto& v) { v.array.data = nullptr; });
  expect_refused(throws<ValueError>("aligned"), [](auto& v) { v.array.byte_offset = 1; });
}

TEST_P(DLPack, EveryTypeGoesOutAndInWithoutMoving) {
  for (const DTypeInfo& info : kDTypes) {
    const Tensor x = Tensor::empty(info.type, {2, 3}, device).T();
    for (const Tensor& back : {from_dlpack(to_dlpack(x)), from_dlpack(to_legacy_dlpack(x))}) {
      EXPECT_EQ(back.dtype(), info.type);
      EXPECT_EQ(back.device(), device);
      EXPECT_EQ(back.memory().data, x.memory().data);
      EXPECT_EQ(back.memory().shape, x.memory().shape);
    }
  }
}

TEST_P(DLPack, EmptyExportHasNoDataAndAScalarHasNoAxes) {
  const Consumer empty(to_dlpack(counting({2, 3}).flip().slice(0, {0, 0}), {.copy = Copy::Never}));
  EXPECT_EQ(empty.array.data, nullptr);
  EXPECT_THAT(empty.strides(), testing::Each(testing::Ge(0)));
  EXPECT_EQ(empty.tensor().shape(), Dims({0, 3}));
  const Consumer scalar(to_dlpack(counting({3})[2]));
  EXPECT_EQ(scalar.array.rank, 0);
  EXPECT_EQ(ints(scalar.tensor()), Ints({2}));
}

TEST_P(DLPack, WriteToAnExportedAliasReachesItsSourceButNoEarlierValue) {
  const Tensor x = counting({2, 2}), earlier = x + 1;
  const Consumer consumer(to_legacy_dlpack(x[1]));
  // tvjit hears nothing of a consumer's own write.
  if (!device.is_cuda()) *static_cast<int32_t*>(consumer.array.data) = 5;
  consumer.tensor().assign(7);
  EXPECT_EQ(ints(x), Ints({0, 1, 7, 7}));
  EXPECT_EQ(ints(earlier), Ints({1, 2, 3, 4}));
}

TEST_P(DLPack, ValueThatIsAViewSharesItsSourceOnlyWithAReader) {
  const Tensor x = counting({2, 3});
  const auto value = [&] { return x.T().flatten().reshape({3, 2}).T().eval(); };
  const Consumer reader(to_dlpack(value(), {.read_only = true}));
  EXPECT_EQ(reader.array.data, x.memory().data);
  EXPECT_EQ(reader.abi->flags, dl::kReadOnly);

  const Tensor held = value(), row = held[0];
  Consumer(to_dlpack(value())).tensor().assign(7);
  Consumer(to_legacy_dlpack(value())).tensor().assign(7);
  Consumer(to_dlpack(row)).tensor().assign(7);
  EXPECT_EQ(ints(held), Ints({7, 7, 7, 3, 4, 5}));
  EXPECT_EQ(ints(x), Ints({0, 1, 2, 3, 4, 5}));
}

TEST_P(DLPack, ReversedViewIsAReadOnlyCopyUnlessTheConsumerTakesIt) {
  const Tensor x = counting({1, 3});
  const Consumer copy(to_dlpack(x.flip()));
  EXPECT_EQ(copy.abi->flags, dl::kCopied | dl::kReadOnly);
  EXPECT_EQ(copy.strides(), Dims({3, 1}));
  EXPECT_EQ(ints(copy.tensor()), Ints({2, 1, 0}));
  EXPECT_THAT([&] { (void)to_dlpack(x.flip(), {.copy = Copy::Never}); },
              throws<ValueError>("negative strides"));

  const Consumer alias(to_dlpack(x.flip(), {.negative_strides = true}));
  EXPECT_EQ(alias.abi->flags, 0);
  EXPECT_EQ(alias.strides()[1], -1);
  const Consumer unmoved(to_dlpack(x.flip(0), {.copy = Copy::Never}));
  EXPECT_GE(unmoved.strides()[0], 0);
}

TEST_P(DLPack, ViewOfAValueThatNobodyHoldsIsOneKernelAndWritable) {
  const Tensor y = (counting({100}) + 1).flip().slice(0, {0, 2});
  const Stats cost = cost_of([&] {
    const Consumer consumer(to_dlpack(y, {.copy = Copy::Never}));
    EXPECT_EQ(consumer.abi->flags, 0);
  });
  EXPECT_EQ(cost.launches, 1);
  EXPECT_EQ(ints(y), Ints({100, 99}));
}

TEST_P(DLPack, ReadOnlyMemoryIsFlaggedOrElseCopied) {
  const Tensor x = read_only(counting({3}));
  const Consumer flagged(to_dlpack(x));
  EXPECT_EQ(flagged.abi->flags, dl::kReadOnly);
  EXPECT_EQ(flagged.array.data, x.memory().data);
  const Consumer copy(to_dlpack(x, {.copy = Copy::Always}));
  EXPECT_EQ(copy.abi->flags, dl::kCopied);
  copy.tensor().assign(7);
  Consumer(to_legacy_dlpack(x)).tensor().assign(7);
  EXPECT_EQ(ints(x), Ints({0, 1, 2}));
  EXPECT_THAT([&] { (void)to_legacy_dlpack(x, {.copy = Copy::Never}); }, throws<ValueError>("read-only"));
}

INSTANTIATE_TEST_SUITE_P(, DLPack, testing::Values(Device::cpu(), Device::cuda()),
                         [](const auto& info) { return info.param.is_cuda() ? "cuda" : "cpu"; });

using DLPackOnCuda = OnGpu;

// The simulator objects if the copy is not ordered after the kernel, or the release after the copy.
TEST_F(DLPackOnCuda, ConsumersStreamComesBetweenTheKernelAndTheRelease) {
  const UserStream ours, theirs;
  const PrimaryContext context;
  Ints values(3);
  {
    const Consumer consumer(
        ours.run([&] { return to_dlpack(Tensor::from(Ints{1, 2, 3}, gpu) * 2, {.stream = theirs.handle}); }));
    DRIVER(cuMemcpyDtoHAsync, values.data(), reinterpret_cast<CUdeviceptr>(consumer.array.data), 12,
           theirs.handle);
  }
  DRIVER(cuStreamSynchronize, theirs.handle);
  EXPECT_EQ(values, Ints({2, 4, 6}));
}

}  // namespace
}  // namespace tvjit
