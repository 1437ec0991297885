//! Colours.

use plotters::style::RGBColor;

pub(super) const INK: RGBColor = RGBColor(40, 44, 52);
pub(super) const FAINT: RGBColor = RGBColor(228, 231, 236);
pub(super) const GREY: RGBColor = RGBColor(150, 157, 168);
pub(super) const BLUE: RGBColor = RGBColor(31, 104, 191);
pub(super) const ORANGE: RGBColor = RGBColor(230, 145, 45);
pub(super) const ALERT: RGBColor = RGBColor(200, 45, 60);

pub(super) fn of_series(number: usize) -> RGBColor {
    let more =
        [(42, 157, 110), (142, 84, 180), (214, 96, 150), (64, 180, 205), (140, 100, 70), (150, 160, 40), (70, 70, 70)];
    let all = [BLUE, ORANGE].into_iter().chain(more.map(|(r, g, b)| RGBColor(r, g, b)));
    all.cycle().nth(number).unwrap_or(BLUE)
}

/// A gradient, and whether it is run backward.
#[derive(Clone, Copy)]
pub(crate) struct Palette(colorous::Gradient, bool);

impl Default for Palette {
    fn default() -> Palette {
        Palette::NAMED[0].1
    }
}

impl Palette {
    pub const NAMED: [(&str, Palette); 10] = [
        ("viridis", Palette(colorous::VIRIDIS, false)),
        ("gray", Palette(colorous::GREYS, true)),
        ("grey", Palette(colorous::GREYS, true)),
        ("magma", Palette(colorous::MAGMA, false)),
        ("inferno", Palette(colorous::INFERNO, false)),
        ("plasma", Palette(colorous::PLASMA, false)),
        ("cividis", Palette(colorous::CIVIDIS, false)),
        ("turbo", Palette(colorous::TURBO, false)),
        ("coolwarm", Palette(colorous::RED_BLUE, true)),
        ("blues", Palette(colorous::BLUES, false)),
    ];

    /// A function from a share to its colour.
    pub(super) fn lookup(self) -> impl Fn(f64) -> [u8; 3] {
        let colour = |level| self.0.eval_rational(if self.1 { 255 - level } else { level }, 256).as_array();
        let table: [_; 256] = std::array::from_fn(colour);
        move |share| table[usize::from((share * 255.0).round() as u8)]
    }
}
