#!/bin/sh
# Claude Code asks before it edits a file such as .npmrc, and nobody is there to answer. This hook
# grants that inside the checkout, but not for git's files or for Claude Code's own settings.
IFS= read -r request
path=${request#*'"file_path":"'}
path=${path%%'"'*}
inside=${path#"${CLAUDE_PROJECT_DIR:?}"/}
[ "$inside" != "$path" ] || exit 0
case /$inside/ in
    */../* | */.git/* | */.claude/*) ;;
    *) echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}' ;;
esac
