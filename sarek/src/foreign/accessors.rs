//! PyTorch's packed accessors, through which an extension's kernel indexes a tensor. Each is an address, and then the
//! tensor's sizes and its strides.

use super::declaration::{CType, Types, Understood};
use super::layout_of;
use super::tokens::Token;
use crate::limits::AXES;

/// It stands in for PyTorch's headers. Their names are in both `at` and `torch`, and are often imported.
pub(super) const DEFINITION: &str = "
#ifndef SPOC_ACCESSORS
#define SPOC_ACCESSORS
namespace spoc_torch {
template <class T> struct DefaultPtrTraits { typedef T* PtrType; };
template <class T> struct RestrictPtrTraits { typedef T* __restrict__ PtrType; };
template <class T, size_t N, template <class> class P = DefaultPtrTraits, class I = long> struct TensorAccessor {
    typename P<T>::PtrType spoc_data;
    const I *spoc_sizes, *spoc_strides;
    __device__ T* data() const { return spoc_data; }
    __device__ I size(I axis) const { return spoc_sizes[axis]; }
    __device__ I stride(I axis) const { return spoc_strides[axis]; }
    __device__ decltype(auto) operator[](I i) const {
        T* start = spoc_data + spoc_strides[0] * i;
        if constexpr (N == 1) return (*start);
        else return TensorAccessor<T, N - 1, P, I>{start, spoc_sizes + 1, spoc_strides + 1};
    }
};
template <class T, size_t N, template <class> class P = DefaultPtrTraits, class I = long>
struct GenericPackedTensorAccessor {
    typename P<T>::PtrType spoc_data;
    I spoc_sizes[N], spoc_strides[N];
    __device__ T* data() const { return spoc_data; }
    __device__ I size(I axis) const { return spoc_sizes[axis]; }
    __device__ I stride(I axis) const { return spoc_strides[axis]; }
    __device__ decltype(auto) operator[](I i) const {
        return TensorAccessor<T, N, P, I>{spoc_data, spoc_sizes, spoc_strides}[i];
    }
};
template <class T, size_t N, template <class> class P = DefaultPtrTraits, class I = long>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, P, I>;
template <class T, size_t N, template <class> class P = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, P, int>;
template <class T, size_t N, template <class> class P = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, P, long>;
}
namespace at { using namespace spoc_torch; }
namespace torch { using namespace spoc_torch; }
using namespace spoc_torch;
#endif
";

pub(super) fn is_accessor(name: &str) -> bool {
    matches!(name.split_once("PackedTensorAccessor"), Some(("", "" | "32" | "64") | ("Generic", "")))
}

/// The arguments are the element's type, the number of axes, the kind of pointer, and the type of an index.
pub(super) fn read<'a>(name: &str, arguments: &[&[Token<'a>]], types: &Types<'a>) -> Understood<CType> {
    let [element, rank, rest @ ..] = arguments else { return Err("is an accessor with no number of axes".into()) };
    let rank = types.evaluate(rank).and_then(|own| usize::try_from(own).ok()).filter(|own| (1..=AXES).contains(own));
    let rank = rank.ok_or_else(|| format!("is an accessor that does not have 1 to {AXES} axes"))?;
    let index_bytes = match rest {
        [_, index] => layout_of(&types.stored(&types.read(index, None))?.ty).size(),
        _ if name.ends_with("32") => 4,
        _ => 8,
    };
    if !matches!(index_bytes, 4 | 8) {
        return Err("is an accessor whose index has neither 32 nor 64 bits".into());
    }
    let element = types.read(element, None);
    types.stored(&element)?.accessor(element.is_const, rank, index_bytes)
}
