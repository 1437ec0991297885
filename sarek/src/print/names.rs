//! Gives each thing a name that is its own, and that means nothing in C, CUDA or OpenCL.

use std::collections::HashMap;

/// Keywords and macros of any dialect, and the names that generated code uses.
const RESERVED: &str = "
    alignas alignof and and_eq asm auto bitand bitor bool break case catch class compl complex concept const
    consteval constexpr constinit const_cast constant continue co_await co_return co_yield decltype default defined
    delete do dynamic_cast else enum explicit export extern false for friend generic global goto if imaginary inline
    kernel local main mutable namespace new noexcept not not_eq nullptr operator or or_eq pipe private protected
    public read_only read_write register reinterpret_cast requires restrict return signed sizeof static
    static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename typeof
    uniform union unsigned using vec_step virtual void volatile while write_only xor xor_eq
    errno i386 linux stderr stdin stdout unix
    blockDim blockIdx gridDim threadIdx warpSize
    abs acos asin atan atan2 barrier ceil clz copysign cos cosh erf exp exp2 expm1 fabs floor fma fmax fmin fmod hypot
    isnan log log10 log1p log2 max mem_fence min popcount pow round rsqrt sin sinh sqrt tan tanh
    launch opaque_zero report_fault shared_memory status";

/// Type names, which may have a width after them.
const TYPES: &str = "bool char dim double float half int long longlong quad short uchar uint ulong ulonglong ushort";

/// Families of built-ins and macros, and the helpers of generated code.
const PREFIXES: &str = "as_ atom block_idx_ cl_ clk_ cles_ cuda get_ global_idx_ grid_dim_ image memory_order_ memory_scope_ sarek_ thread_idx_";

#[derive(Default)]
pub struct Namer {
    /// Each name taken, with the last suffix tried for it.
    taken: HashMap<String, usize>,
}

fn is_reserved(name: &str) -> bool {
    let unsized_name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == 'x');
    let unsuffixed = name.strip_suffix('f').unwrap_or(name);
    name.ends_with("_t")
        || TYPES.split_whitespace().any(|ty| ty == unsized_name)
        || RESERVED.split_whitespace().any(|word| word == name || word == unsuffixed && word.len() > 2)
}

impl Namer {
    pub fn claim(&mut self, wanted: &str) -> String {
        let plain: String = wanted.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(60).collect();
        let mut stem = plain.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let in_family = PREFIXES.split_whitespace().any(|prefix| stem.starts_with(prefix) && stem != prefix);
        if in_family || !stem.starts_with(|c: char| c.is_ascii_lowercase()) {
            stem = format!("my_{stem}");
        } else if is_reserved(&stem) {
            stem += "_";
        }
        let mut name = stem.clone();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.entry(stem.clone()).or_default();
            *suffix += 1;
            name = format!("{}_{suffix}", stem.trim_end_matches('_'));
        }
        self.taken.insert(name.clone(), 1);
        name
    }
}

/// A struct's fields have a namespace of their own.
pub fn fields(wanted: &[String]) -> Vec<String> {
    let mut namer = Namer::default();
    wanted.iter().map(|name| namer.claim(name)).collect()
}
