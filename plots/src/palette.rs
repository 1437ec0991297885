//! Colours.

use plotters::style::RGBColor;

pub(crate) const INK: RGBColor = RGBColor(40, 44, 52);
pub(crate) const FAINT: RGBColor = RGBColor(228, 231, 236);
pub(crate) const GREY: RGBColor = RGBColor(150, 157, 168);
pub(crate) const BLUE: RGBColor = RGBColor(31, 104, 191);
pub(crate) const ORANGE: RGBColor = RGBColor(230, 145, 45);
pub(crate) const ALERT: RGBColor = RGBColor(200, 45, 60);

pub(crate) fn of_series(number: usize) -> RGBColor {
    let more =
        [(42, 157, 110), (142, 84, 180), (214, 96, 150), (64, 180, 205), (140, 100, 70), (150, 160, 40), (70, 70, 70)];
    let all = [BLUE, ORANGE].into_iter().chain(more.map(|(r, g, b)| RGBColor(r, g, b)));
    all.cycle().nth(number).unwrap_or(BLUE)
}

#[derive(Clone, Copy)]
pub struct Palette {
    gradient: colorous::Gradient,
    is_backward: bool,
    /// The colour for values that are not finite. It is one that the gradient lacks.
    pub(crate) missing: RGBColor,
}

const fn palette(gradient: colorous::Gradient, is_backward: bool, missing: RGBColor) -> Palette {
    Palette { gradient, is_backward, missing }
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

    /// Returns a function that maps a position from 0 to 1 to its colour.
    pub(crate) fn lookup(self) -> impl Fn(f64) -> [u8; 3] {
        let colour =
            |level| self.gradient.eval_rational(if self.is_backward { 255 - level } else { level }, 256).as_array();
        let table: [_; 256] = std::array::from_fn(colour);
        move |share| table[usize::from((share * 255.0).round() as u8)]
    }
}
