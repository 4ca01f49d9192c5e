use crate::AiSessionId;

super::tools! {
    #[tool("start_ai_session", "Name this work")]
    /// Names this chat's work so that another chat can find and resume it. It starts no agent or model, and is
    /// optional. Returns an ai_session_id to pass on later calls.
    pub struct StartAiSession {
        pub title: Option<String>,
        pub goal: Option<String>,
    }

    #[tool("list_ai_sessions", "Find earlier work")]
    /// Lists earlier chats' AI sessions, newest first, for resume_ai_session.
    pub struct ListAiSessions {
        /// Words to find in titles, goals, peer names and folders.
        pub query: Option<String>,
        /// From the previous page.
        pub cursor: Option<String>,
    }

    #[tool("resume_ai_session", "Carry on earlier work")]
    /// Lets this chat use another AI session's peers, and returns a recap: goal, workspaces, peers, last turns and
    /// open tasks. Works while the computer is offline.
    pub struct ResumeAiSession {
        pub ai_session_id: AiSessionId,
    }
}
