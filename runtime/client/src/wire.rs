//! The messages between a client and spoc. Each is its length in 8 bytes, then its fields in order, little-endian.

/// Both ends must have the same.
pub const VERSION: u64 = 2;

pub trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Field for $number {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(input.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}
numbers!(u8, u16, u64, i128, f32, f64);

impl Field for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<bool> {
        Some(u8::take(input)? != 0)
    }
}

impl Field for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend(self.as_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<String> {
        let length = u64::take(input)? as usize;
        String::from_utf8(input.split_off(..length)?.to_vec()).ok()
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Vec<T>> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Field> Field for (String, T) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((String::take(input)?, T::take(input)?))
    }
}

macro_rules! messages {
    ($($(#[$about:meta])* enum $name:ident {
        $($(#[$note:meta])* $tag:literal $variant:ident $(($($field:ident: $ty:ty),*))?,)*
    })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name { $($(#[$note])* $variant $(($($ty),*))?,)* }

        impl Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {$(
                    $name::$variant $(($($field),*))? => {
                        out.push($tag);
                        $($($field.put(out);)*)?
                    }
                )*}
            }

            fn take(input: &mut &[u8]) -> Option<$name> {
                match u8::take(input)? {
                    $($tag => Some($name::$variant $(($(<$ty>::take(input)?),*))?),)*
                    _ => None,
                }
            }
        }
    )*};
}

messages! {
    /// Of a vector's elements.
    enum Type {
        /// By its name in Sarek.
        0 Scalar(name: String),
        1 Tuple(parts: Vec<Type>),
        2 Record(name: String, fields: Vec<(String, Type)>),
    }

    enum Datum {
        0 Bool(value: bool),
        1 Integer(value: i128),
        2 Float32(value: f32),
        3 Float64(value: f64),
        4 Text(text: String),
        5 Tuple(parts: Vec<Datum>),
        6 Record(ty: Type, fields: Vec<Datum>),
        /// A vector, a kernel or a loan, which spoc keeps until it is released.
        7 Held(handle: u64),
        8 Float16(bits: u16),
        9 BFloat16(bits: u16),
    }

    enum Request {
        /// `resumed`: the client has gone back to how it was at `CellBegins`.
        0 Hello(version: u64, resumed: bool),
        1 Evaluate(code: String, locals: Vec<(String, Datum)>),
        /// The answer says whether the kernel uses any of the notebook's variables by name.
        2 Launch(kernel: u64, arguments: Vec<Datum>, labels: Vec<(String, Datum)>, waits: bool),
        3 NewVector(element: Type, length: u64, on_host: bool),
        4 Describe(handle: u64),
        5 Borrow(vector: u64, element: Type, writes: bool),
        6 Release(handle: u64),
        7 Show(value: Datum),
        8 Devices,
        9 Select(selector: String),
        10 Flush,
        11 CellBegins,
        12 Import(name: String),
        /// A `let` has bound the name.
        13 Publish(name: String, value: Datum),
        14 CellEnds(variables: Vec<(String, Datum)>),
        /// A variable has changed.
        15 Assign(name: String, value: Datum),
        /// A `let` has given the name to something that Sarek cannot hold.
        16 Unbind(name: String),
        /// Sarek must not use these names, until the next such request.
        17 Withhold(names: Vec<String>),
        /// Asks for the value of a name that has `Changed`. One of the next two follows.
        18 Latest(name: String),
        19 Followed(name: String, value: Datum),
        20 Revert(name: String),
    }

    enum Reply {
        0 Value(value: Datum),
        1 Failed(rendered: String),
        /// `sizes` has one size for each axis.
        2 Vector(element: Type, sizes: Vec<u64>),
        3 Kernel(description: String),
        /// Comes with the descriptor of its storage. `start` counts bytes.
        4 Lent(loan: u64, storage: u64, start: u64),
        /// These four come before the answer.
        5 Printed(text: String),
        6 Warning(text: String),
        7 Shown(text: String, json: String),
        /// The variables whose names Sarek has redefined or assigned to.
        8 Changed(names: Vec<String>),
    }
}

impl Datum {
    /// Unlike `==`, it holds for NaN, and tells the two zeros apart.
    pub fn is_same(&self, other: &Datum) -> bool {
        match (self, other) {
            (Datum::Float32(a), Datum::Float32(b)) => a.to_bits() == b.to_bits(),
            (Datum::Float64(a), Datum::Float64(b)) => a.to_bits() == b.to_bits(),
            (Datum::Tuple(_) | Datum::Record(..), _) => framed(self) == framed(other),
            _ => self == other,
        }
    }
}

impl Request {
    /// The others are queued, and a failure is told in place of the next answer.
    pub fn wants_answer(&self) -> bool {
        !matches!(self, Request::Launch(.., false)) && !self.is_notice()
    }

    /// It only tells spoc what the client holds, so it is obeyed even after a failure.
    pub fn is_notice(&self) -> bool {
        use Request::*;
        matches!(
            self,
            Release(_) | CellBegins | Publish(..) | Assign(..) | Unbind(_) | Withhold(_) | Followed(..) | Revert(_)
        )
    }
}

pub fn framed(message: &impl Field) -> Vec<u8> {
    let mut out = Vec::with_capacity(128);
    0_u64.put(&mut out);
    message.put(&mut out);
    let length = out.len() as u64 - 8;
    out[..8].copy_from_slice(&length.to_le_bytes());
    out
}

/// Removes the messages that are whole from the start of `received`. `None` if one makes no sense.
pub fn unframed<T: Field>(received: &mut Vec<u8>) -> Option<Vec<T>> {
    let (mut messages, mut rest) = (vec![], &received[..]);
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((mut message, after)) = after.split_at_checked(u64::from_le_bytes(*length) as usize)
    {
        messages.push(T::take(&mut message)?);
        rest = after;
    }
    received.drain(..received.len() - rest.len());
    Some(messages)
}
