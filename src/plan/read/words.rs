//! Every word that the reader knows. To teach it a language, add to these tables.

use std::sync::LazyLock;

/// A table of lower-case words and phrases, separated by `|`.
macro_rules! words {
    ($words:literal $(,)?) => {{
        static SORTED: LazyLock<Vec<&str>> = LazyLock::new(|| {
            let mut words: Vec<&str> = $words.split('|').collect();
            words.sort_unstable();
            words
        });
        Words(&SORTED)
    }};
}

#[derive(Clone, Copy)]
pub struct Words(&'static LazyLock<Vec<&'static str>>);

impl Words {
    /// The words that start with the same letter as `text`.
    fn candidates(self, text: &str) -> impl Iterator<Item = &'static str> {
        let initial = text.chars().flat_map(char::to_lowercase).next();
        let first = self.0.partition_point(|word| word.chars().next() < initial);
        self.0[first..].iter().copied().take_while(move |word| word.chars().next() == initial)
    }

    pub fn has(self, text: &str) -> bool {
        self.candidates(text).any(|word| strip_word(text, word) == Some(""))
    }

    /// What follows the longest of these words at the start of `text`. A letter may not follow, except in scripts
    /// that have no spaces.
    pub fn strip(self, text: &str) -> Option<&str> {
        let ends_word = |word: &str, rest: &str| word.ends_with(is_unspaced) || !rest.starts_with(char::is_alphabetic);
        let rests =
            self.candidates(text).filter_map(|word| strip_word(text, word).filter(|rest| ends_word(word, rest)));
        rests.min_by_key(|rest| rest.len())
    }

    pub fn starts(self, text: &str) -> bool {
        self.strip(text).is_some()
    }

    /// Whether one of these starts at any word of `text`.
    pub fn occurs_in(self, text: &str) -> bool {
        let mut within_word = false;
        text.char_indices().any(|(at, c)| {
            let may_start = !std::mem::replace(&mut within_word, c.is_alphabetic()) || is_unspaced(c);
            may_start && c.is_alphabetic() && self.starts(&text[at..])
        })
    }
}

fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let mut rest = text.chars();
    for expected in word.chars() {
        let found = rest.next()?;
        // Pasted text often has a no-break space.
        if found != expected && !found.to_lowercase().eq([expected]) && !(expected == ' ' && found.is_whitespace()) {
            return None;
        }
    }
    Some(rest.as_str())
}

/// Chinese, Japanese and Korean letters.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

pub static TASK: Words =
    words!("task|subtask|sub-task|tarefa|tarea|tâche|aufgabe|taak|zadanie|feladat|задача|任务|任務|タスク|태스크|작업");
pub static TASKS: Words = words!("tasks|tarefas|tareas|tâches|aufgaben|задачи|задач");
pub static STEP: Words = words!("step|passo|paso|étape|schritt|lépés|шаг|步骤|ステップ|단계");
pub static GROUP: Words = words!("phase|group|section|part|stage|fase|фаза|阶段|フェーズ");

pub static FILES: Words = words!(
    "files|file|arquivos|arquivo|archivos|archivo|fichiers|fichier|dateien|datei|fájlok|файлы|файл|文件|檔案|ファイル|파일",
);
/// What may stand beside a word of [`FILES`] in a label, besides a verb.
pub static FILES_QUALIFIER: Words = words!(
    "s|to|be|and|or|by|in|this|task|scope|module|key|main|target|source|affected|involved|touched|owned|allowed|\
     components|path|paths|list|a|para|afetados|envolvidos|затронутые|涉及|相关|目标|对象|対象|대상",
);
pub static BOUNDARY: Words = words!("boundary");
pub static REQUIREMENTS: Words = words!("requirements");

pub static CREATE: Words = words!(
    "create|creates|created|new|generate|scaffold|criar|crear|créer|erstellen|создать|创建|新建|新增|作成|新規|생성",
);
/// Verbs that need the file to be there.
pub static CHANGE: Words = words!(
    "modify|modifies|modified|edit|update|updated|change|changed|delete|deleted|remove|modificar|editar|alterar|\
     remover|modifier|ändern|изменить|удалить|修改|更新|删除|変更|削除|수정|삭제",
);
pub static TEST: Words = words!("test|tests|teste|testes|тест|тесты|测试|テスト|테스트");
pub static WRITE: Words =
    words!("add|write|rewrite|move|rename|copy|replace|regenerate|append|extend|mover|移动|重命名");
pub static READ: Words = words!(
    "read|reads|readonly|reference|references|referenced|ref|review|verify|inspect|keep|check|analyze|analyse|\
     examine|validate|preserve|see|use|uses|reuse|consult|context|external|unchanged|untouched|run|consumes|\
     produces|interfaces|note|notes|ler|referência|verificar|manter|прочитать|проверить|参考|参照|阅读|读取|验证|\
     检查|保留|確認|참조|확인",
);
/// These overrule any verb beside them.
pub static NOT_WRITTEN: Words = words!(
    "read-only|read only|reference only|for reference|do not|don't|must not|never|not modified|no change|no changes|\
     no edit|no edits|no modification|no modifications|不修改|只读",
);
/// In a sentence, the path after one of these is a source or a command.
pub static CITES: Words = words!("see|per|like|following|mirroring|against|run|via|using|read|by");

pub static AND: Words = words!("and|or|plus|&|+|/|e|ou|y|et|und|és|и|или|和|与|及|と");
pub static ARROW: Words = words!("→|->|=>|⇒|-->|to|into|as|para|в");
pub static FILLER: Words = words!("the|root|also|both");

pub static DEPENDS: Words = words!(
    "depends on|depends_on|depends-on|dependson|depends|depends upon|dependencies|dependency|prerequisites|\
     prerequisite|prereqs|blocked by|blocked_by|depende de|dependências|dependencias|зависит от|зависимости|\
     依赖|依赖于|前置任务|前置条件|依存|의존성",
);
pub static NONE: Words = words!(
    "none|nothing|no dependencies|no dependency|no deps|no prerequisites|no task|no tasks|no other|no files|\
     no new files|n/a|tbd|nil|independent|nenhum|nenhuma|ninguno|ninguna|aucun|aucune|keine|нет|无|なし|없음",
);
pub static UNDECIDED: Words = words!("tbd|tbc|todo|unknown|to be determined|to be decided");
/// Early in a further sentence, one of these names more tasks to wait for.
pub static NEEDS: Words = words!("needs|requires|depends|after");
pub static EXCEPT: Words = words!("except|beyond|besides|but|other than|apart from");
pub static ALL: Words = words!("all|every|everything|todas|todos|все|всех|所有|全部|すべて");
pub static ALL_EARLIER: Words = words!("all previous|all earlier|all prior|all preceding|all above|all other");
pub static THROUGH: Words = words!("through|thru|to|a|até|по|至|到");
/// The tasks after one of these are mentioned, not waited for.
pub static ASIDE: Words = words!(
    "parallel|parallelizable|concurrently|independent|independently|alongside|beside|blocks|unblocks|before|not"
);

pub static CONSTRAINTS: Words =
    words!("global constraints|global constraint|restrições globais|глобальные ограничения|全局约束");
pub static SPEC: Words = words!(
    "spec|specs|specification|design|design spec|design doc|design document|spec reference|spec file|spec doc|\
     source spec|related spec|reference spec|especificação|спецификация|设计文档|规格",
);
pub static MODEL: Words = words!("model");

pub static MARKDOWN_FENCE: Words = words!("markdown|md|mdx");
pub static SHELL_FENCE: Words = words!("|bash|sh|shell|zsh|fish|console|terminal|powershell|pwsh");
pub static TEXT_FENCE: Words = words!("|text|txt|plain|plaintext|output|log|tree");

pub static COMMANDS: Words = words!(
    "run|npm|npx|pnpm|yarn|bun|bunx|node|deno|tsx|jest|vitest|playwright|pytest|python|python3|uv|poetry|tox|ruff|mypy|\
     cargo|go|make|just|bash|sh|zsh|bats|shellcheck|git|cd|ls|cat|grep|rg|mvn|gradle|dotnet|swift|dart|flutter|mix|\
     ruby|bundle|rspec|php|phpunit|composer|docker|curl",
);
/// Files that have no extension.
pub static BARE_NAMES: Words = words!(
    "makefile|dockerfile|containerfile|justfile|gemfile|rakefile|procfile|podfile|pipfile|brewfile|jenkinsfile|\
     vagrantfile|caddyfile|codeowners",
);
/// Taken to be at the root when there is no repository to ask.
pub static ROOT_NAMES: Words = words!(
    "readme|changelog|license|contributing|release-notes|version|agents|claude|makefile|dockerfile|package|cargo|\
     pyproject|go|.gitignore|.env",
);
/// They tell `cart.py` from `Cart.total` where the place in the sentence does not.
pub static EXTENSIONS: Words = words!(
    "md|mdx|mdc|rst|txt|adoc|ts|tsx|mts|cts|js|jsx|mjs|cjs|vue|svelte|astro|html|css|scss|less|json|jsonc|jsonl|json5|\
     yaml|yml|toml|ini|cfg|conf|xml|plist|properties|lock|mod|sum|example|py|pyi|ipynb|rs|go|java|kt|kts|gradle|\
     scala|swift|m|mm|c|h|cc|cpp|hpp|cs|csproj|sln|fs|rb|erb|php|ex|exs|erl|hs|ml|lua|dart|zig|nix|r|jl|pl|el|vim|sh|\
     bash|zsh|fish|bats|ps1|bat|cmd|sql|prisma|graphql|proto|tf|hcl|cmake|mk|tpl|tmpl|j2|hbs|snap|csv|tsv|svg|png|\
     jpg|gif|ico|webp|pdf|service|sol",
);
