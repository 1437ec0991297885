//! Colours.

pub type Rgb = [u8; 3];

pub(crate) const WHITE: Rgb = [255; 3];
pub(crate) const INK: Rgb = [40, 44, 52];
pub(crate) const FAINT: Rgb = [228, 231, 236];
pub(crate) const GREY: Rgb = [150, 157, 168];
pub(crate) const BLUE: Rgb = [31, 104, 191];
pub(crate) const ORANGE: Rgb = [230, 145, 45];
pub(crate) const GREEN: Rgb = [42, 157, 110];
pub(crate) const ALERT: Rgb = [200, 45, 60];

pub(crate) fn of_series(number: usize) -> Rgb {
    let more = [GREEN, [142, 84, 180], [214, 96, 150], [64, 180, 205], [140, 100, 70], [150, 160, 40], [70, 70, 70]];
    [BLUE, ORANGE].into_iter().chain(more).cycle().nth(number).unwrap_or(BLUE)
}

/// Reads a colour as CSS writes it. One that is translucent is taken as it looks on white.
pub fn ink(written: &str) -> Option<Rgb> {
    let [r, g, b, opacity] = csscolorparser::parse(written).ok()?.clamp().to_array();
    Some([r, g, b].map(|own| ((1.0 - (1.0 - own) * opacity) * 255.0).round() as u8))
}

#[derive(Clone, Copy)]
enum Gradient {
    Named {
        gradient: colorous::Gradient,
        is_backward: bool,
    },
    /// From a pale tint of this colour up to itself.
    Tints(Rgb),
}

#[derive(Clone, Copy)]
pub struct Palette {
    gradient: Gradient,
    /// The colour for values that are not finite. It is one that the gradient lacks.
    pub(crate) missing: Rgb,
}

const fn palette(gradient: colorous::Gradient, is_backward: bool, missing: Rgb) -> Palette {
    Palette { gradient: Gradient::Named { gradient, is_backward }, missing }
}

impl Default for Palette {
    fn default() -> Palette {
        Palette::NAMED[0].1
    }
}

impl Palette {
    pub const NAMED: [(&str, Palette); 10] = [
        ("viridis", palette(colorous::VIRIDIS, false, ALERT)),
        ("gray", palette(colorous::GREYS, true, ALERT)),
        ("grey", palette(colorous::GREYS, true, ALERT)),
        ("magma", palette(colorous::MAGMA, false, GREY)),
        ("inferno", palette(colorous::INFERNO, false, GREY)),
        ("plasma", palette(colorous::PLASMA, false, GREY)),
        ("cividis", palette(colorous::CIVIDIS, false, ALERT)),
        ("turbo", palette(colorous::TURBO, false, GREY)),
        ("coolwarm", palette(colorous::RED_BLUE, true, GREY)),
        ("blues", palette(colorous::BLUES, false, ALERT)),
    ];

    pub fn tints(ink: Rgb) -> Palette {
        Palette { gradient: Gradient::Tints(ink), missing: GREY }
    }

    /// Returns a function that maps a position from 0 to 1 to its colour.
    pub(crate) fn lookup(self) -> impl Fn(f64) -> Rgb {
        let colour = |level: usize| match self.gradient {
            Gradient::Named { gradient, is_backward } => {
                gradient.eval_rational(if is_backward { 255 - level } else { level }, 256).as_array()
            }
            Gradient::Tints(ink) => ink.map(|own| 255 - (usize::from(255 - own) * (level + 45) / 300) as u8),
        };
        let table: [_; 256] = std::array::from_fn(colour);
        move |share| table[usize::from((share * 255.0).round() as u8)]
    }
}
