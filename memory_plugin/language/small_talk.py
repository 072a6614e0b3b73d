"""Whether a message tells nothing about its author. What is not known to be small talk is taken for more.

Vectors cannot decide this: "Hola, soy gay" lies nearer to the greetings than "thx" does. "Yes" and "no" are not
small talk, as they answer a question.
"""

import regex

_WORDS = frozenset(
    """
    hello hi hey hiya yo gm gn morning afternoon evening night good great nice cool bye goodbye see later soon
    thanks thank thx ty cheers welcome ok okay lol haha hahaha how are you re is it s going everyone everybody all
    guys folks friends there so much very a lot have day weekend luck to too and the start help
    привет всем здравствуйте здравствуй доброе доброго добрый доброй утро утра день дня вечер вечера спокойной ночи
    пока до свидания спасибо большое благодарю пожалуйста ок хаха ахах как дела ребята друзья хорошего
    привіт всім доброго ранку добрий дякую
    hola buenos buenas días dias tardes noches todos todas adiós hasta luego gracias muchas qué tal vale jaja jajaja
    olá oi bom boa dia tarde noite tchau obrigado obrigada pessoal bonjour bonsoir salut merci beaucoup à tous
    hallo guten gute morgen tag abend nacht zusammen danke tschüss ciao buongiorno buonasera grazie tutti
    goedemorgen hoi dzień dobry cześć dziękuję hyvää huomenta kiitos hej tack
    merhaba selam günaydın herkese iyi akşamlar geceler teşekkürler halo hai selamat pagi siang malam semua terima kasih
    xin chào cảm ơn سلام به همه صبح بخیر شب ممنون مرسی خداحافظ
    مرحبا السلام عليكم صباح مساء الخير شكرا שלום בוקר טוב תודה
    नमस्ते सुप्रभात धन्यवाद 你好 大家好 早上好 早安 晚安 谢谢 再见 哈哈 おはよう おはようございます こんにちは ありがとう
    안녕하세요 감사합니다 สวัสดี สวัสดีครับ สวัสดีค่ะ
    👍 👋 🙏 😂 🙂 😊 😀 😄 👌 ☀ 🌞 ☕ 🤗
    """.split()  # noqa: SIM905
)
_PIECE = regex.compile(r"@\w+bot\b|([\p{L}\p{N}][\p{L}\p{N}\p{M}]*|\p{Extended_Pictographic}|[+\p{Sc}])")


def is_small_talk(text: str) -> bool:
    """Only greetings, thanks and goodbyes, perhaps with a bot's @name."""
    words = list(filter(None, _PIECE.findall(text.casefold())))
    return bool(words) and _WORDS.issuperset(words)
