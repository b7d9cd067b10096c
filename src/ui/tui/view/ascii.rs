//! A frame for a terminal or a font that has nothing but ASCII.

use ratatui::buffer::Buffer;

const STAND_INS: &[(&str, char)] = &[
    ("─┄▃▄▱", '-'),
    ("━≡▅", '='),
    ("│┃╷‖", '|'),
    ("╭╮╰╯┏┓┗┛✓", '+'),
    ("└", '`'),
    ("▌›»▸", '>'),
    ("«", '<'),
    ("▆▇█■▰", '#'),
    ("▁▂", '_'),
    ("◆▲", '!'),
    ("✗", 'x'),
    ("●★•", '*'),
    ("○◌", 'o'),
    ("↻…", '~'),
    ("↓▾", 'v'),
    ("·", '.'),
    ("“”", '"'),
    ("⚑", '^'),
];

pub fn restrict(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        let stand_in = STAND_INS.iter().find(|(glyphs, _)| glyphs.contains(cell.symbol()));
        cell.set_char(stand_in.map_or('?', |(_, ascii)| *ascii));
    }
}
