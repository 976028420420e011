//! The facts that `project.md` can state.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    SourcePaths,
    SpecPaths,
    TestPaths,
    ProductDocs,
    Setup,
    WhiteBox,
    BlackBox,
    BaseUrl,
    DeveloperPaths,
    DeveloperCommands,
    TesterPaths,
    TesterCommands,
    Protected,
}

/// Each fact's labels. The first is the one that `init` writes.
const LABELS: [(Fact, &[&str]); 13] = [
    (Fact::SourcePaths, &["Source paths", "source path", "source", "源码路径", "源码"]),
    (Fact::SpecPaths, &["Spec paths", "spec path", "specs", "规格路径", "规格"]),
    (Fact::TestPaths, &["Test paths", "test path", "tests", "测试路径"]),
    (Fact::ProductDocs, &["Product documents", "product docs", "产品文档"]),
    (Fact::Setup, &["Setup command", "安装命令"]),
    (Fact::WhiteBox, &["White-box command", "Developer white-box command", "白盒命令", "Developer 白盒命令"]),
    (Fact::BlackBox, &["Black-box command", "Test black-box command", "黑盒命令", "Test 黑盒命令"]),
    (Fact::BaseUrl, &["Base URL", "服务地址"]),
    (Fact::DeveloperPaths, &["Developer may change", "Developer 可修改"]),
    (Fact::DeveloperCommands, &["Developer may run", "Developer 可执行"]),
    (Fact::TesterPaths, &["Test may change", "Test 可修改"]),
    (Fact::TesterCommands, &["Test may run", "Test 可执行"]),
    (Fact::Protected, &["Nobody may change", "protected paths", "禁止修改"]),
];

impl Fact {
    pub fn label(self) -> &'static str {
        LABELS.iter().find(|(fact, _)| *fact == self).map_or("", |(_, labels)| labels[0])
    }

    /// The fact that has this label, whatever its case and punctuation, and with or without an `only` after it.
    pub fn labelled(label: &str) -> Option<Self> {
        let label = bare(label);
        let label = label.trim_end_matches("only");
        LABELS.iter().find(|(_, labels)| labels.iter().any(|known| bare(known) == label)).map(|(fact, _)| *fact)
    }

    /// The permission whose label `text` starts with.
    pub fn started(text: &str) -> Option<Self> {
        let text = bare(text);
        let mut permissions = LABELS.iter().filter(|(fact, _)| fact.is_permission());
        permissions.find(|(_, labels)| labels.iter().any(|known| text.starts_with(&bare(known)))).map(|(fact, _)| *fact)
    }

    pub fn is_permission(self) -> bool {
        !self.is_single() && !matches!(self, Self::SourcePaths | Self::SpecPaths | Self::TestPaths)
    }

    pub fn is_paths(self) -> bool {
        !self.is_single() && !matches!(self, Self::DeveloperCommands | Self::TesterCommands)
    }

    pub fn is_single(self) -> bool {
        matches!(self, Self::Setup | Self::WhiteBox | Self::BlackBox | Self::BaseUrl | Self::ProductDocs)
    }
}

/// Whether a label is also an ordinary word, as in the heading `Tests`.
pub fn is_ordinary(label: &str) -> bool {
    ["source", "specs", "tests", "源码", "规格"].contains(&bare(label).as_str())
}

fn bare(label: &str) -> String {
    label.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect()
}
