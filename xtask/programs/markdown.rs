include!("common.rs");
fn main() {
    let starts = ["", "", "\n## ", "- ", "  1. ", "> ", "\n    ", "\n| a | b |\n|---|--:|\n| ", "\n[^note]: "];
    let marks = [("*", "*"), ("**", "**"), ("`", "`"), ("[", "](/to \"it\")"), ("~~", "~~"), ("<b>", "&amp;"), ("\"", "\"")];
    let mut page = String::new();
    for line in text(3 << 20).lines() {
        page += starts[line.len() % starts.len()];
        for (index, word) in line.split(' ').enumerate() {
            let (open, close) = marks.get((index + line.len()) % 23).copied().unwrap_or_default();
            page.extend([open, word, close, " "]);
        }
        page.push('\n');
    }
    for options in [pulldown_cmark::Options::empty(), pulldown_cmark::Options::all()].repeat(2) {
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new_ext(&page, options));
        println!("{} {}", html.len(), html.bytes().step_by(7).fold(0u32, |hash, byte| hash.rotate_left(5) ^ u32::from(byte)));
    }
}
